turnout_layer(net USES base)
turnout_loads_lazily(net http_client.cpp CURL::libcurl)
