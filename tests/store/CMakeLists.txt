turnout_test(store)
