# The scenarios that need a feature which tieline does not offer.
server:
  # A result is always JSON, as structuredContent and as text.
  - tools-call-image
  - tools-call-audio
  - tools-call-embedded-resource
  - tools-call-mixed-content
  # Resources and prompts are text.
  - resources-read-binary
  - prompts-get-embedded-resource
  - prompts-get-with-image
  # The server logs to its operator, never to a client.
  - logging-set-level
  - tools-call-with-logging
  # It never asks the client's model for anything.
  - tools-call-sampling
  # Its one question is an approval: a form with no fields.
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  # Resources cannot be subscribed to.
  - resources-subscribe
  - resources-unsubscribe
