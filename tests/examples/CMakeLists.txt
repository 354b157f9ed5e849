turnout_test(examples LINKS turnout::zip)
