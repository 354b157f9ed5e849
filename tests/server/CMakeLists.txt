turnout_test(server)
