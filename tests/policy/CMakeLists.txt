turnout_test(policy)
