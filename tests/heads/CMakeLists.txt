turnout_test(heads)
