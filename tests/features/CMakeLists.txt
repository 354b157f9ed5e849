turnout_test(features)
