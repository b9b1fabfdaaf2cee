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
  # No tool requires a capability. Where the client cannot ask, the operator approves.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # The server never asks for the client's model or roots, which these need.
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check
  # Its one question is an approval, asked once and only by a tool. The first two need a form that
  # asks for `user_name`.
  - input-required-result-basic-elicitation
  - input-required-result-ignore-extra-params
  - input-required-result-multi-round
  - input-required-result-non-tool-request
