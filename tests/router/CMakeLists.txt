turnout_test(router LINKS mock_server)
