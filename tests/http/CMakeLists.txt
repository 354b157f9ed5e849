turnout_test(http)
