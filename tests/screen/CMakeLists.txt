turnout_test(screen)
