name: gated
profile: gated
flags:
  send_anonymous_usage_stats: false
