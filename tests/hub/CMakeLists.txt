turnout_test(hub SOURCES download_test.cpp model_files_test.cpp LINKS mock_server)
