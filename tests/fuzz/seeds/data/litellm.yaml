model_list:
- model_name: auto
  litellm_params:
    model: auto_router/x
    auto_router_config: '{"routes":[{"name":"m","utterances":["u"]}]}'
