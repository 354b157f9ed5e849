turnout_test(base)
