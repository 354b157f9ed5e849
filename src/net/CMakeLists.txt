turnout_layer(net USES base LINKS CURL::libcurl)
