version: v2
clean: true
inputs:
  - directory: ../../proto
    paths: [../../proto/tassel/v1]
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    strategy: all
    opt:
      - forceLong=bigint
      - importSuffix=.js
      - outputServices=generic-definitions
      - outputJsonMethods=false
      - exportCommonSymbols=false
      - useExactTypes=false
      - stringEnums=true
      - enumsAsLiterals=true
      - removeEnumPrefix=true
