turnout_layer(net USES base)
turnout_loads_lazily(net libcurl.cpp CURL::libcurl)
