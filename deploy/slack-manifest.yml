# A Slack app for hubkeeper. docs/slack.md says how to use it. The two names are yours to change.
display_information:
  name: hubkeeper
  description: Talk to your coding agents
features:
  bot_user:
    display_name: hubkeeper
    always_online: true
  app_home:
    home_tab_enabled: false
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read # in a channel, the bot is sent only what mentions it
      - im:history # direct messages
      - chat:write
      - files:read
      - files:write
      - reactions:write # the sign that the agent is working
      - users:read # people's names
      - channels:read # public channels' names
      - groups:read # private channels' names
      # For reading what was said while hubkeeper was away. The two above also list the bot's channels.
      - im:read
      - mpim:read
      - mpim:history
      - channels:history
      - groups:history
settings:
  event_subscriptions:
    bot_events:
      - app_mention
      - message.im
      - message.mpim # for a mention in a direct chat of several people
      - app_uninstalled
      - tokens_revoked
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
