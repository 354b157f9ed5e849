turnout_test(live)
