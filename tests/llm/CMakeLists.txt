turnout_test(llm LINKS mock_server)
