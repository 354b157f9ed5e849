turnout_test(examples)
