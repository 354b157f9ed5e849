turnout_test(analysis)
