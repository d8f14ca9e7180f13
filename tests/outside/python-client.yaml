# Settings of openapi-python-client, which does not know that the metrics' media type is text.
content_type_overrides:
  application/openmetrics-text: text/plain
post_hooks: []
