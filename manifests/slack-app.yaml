# Paste at https://api.slack.com/apps?new_app=1 ("From a manifest").
# Socket Mode also needs an app-level token with the scope connections:write.
display_information:
  name: Countersign
  description: AI agents look after Kubernetes, and a person countersigns the exact change.
  background_color: "#12372a"
features:
  bot_user:
    display_name: Countersign
    always_online: true
  agent_view:
    agent_description: Ask about your Kubernetes clusters. Every change waits as a diff until a person approves it.
    suggested_prompts:
      - title: Check the cluster
        message: Is anything wrong in the cluster?
      - title: Recent rollouts
        message: What did the latest rollouts change?
      - title: Restarting pods
        message: Which pods are restarting, and why?
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /countersign
      description: Ask about your clusters, run agents and review changes
      usage_hint: ask why is checkout down? | approvals | help
      should_escape: true
  shortcuts:
    - name: Investigate
      type: message
      callback_id: investigate
      description: Have an agent look into this message
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - assistant:write
      - channels:history
      - channels:read
      - chat:write
      - chat:write.customize
      - commands
      - files:read
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:read
      - im:write
      - mpim:history
      - mpim:read
      - usergroups:read
      - users:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - agent_session_stopped
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  org_deploy_enabled: false
  token_rotation_enabled: false
