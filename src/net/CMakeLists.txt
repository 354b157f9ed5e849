turnout_layer(net SOURCES http_client.cpp USES base LINKS CURL::libcurl)
