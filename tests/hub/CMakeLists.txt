turnout_test(hub LINKS mock_server)
