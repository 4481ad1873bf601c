version: v2
lint:
  use: [STANDARD, COMMENT_SERVICE, COMMENT_RPC]
  ignore_only:
    # In stored data, 0 already has a meaning.
    ENUM_ZERO_VALUE_SUFFIX: [tassel/engine]
breaking:
  use: [FILE]
