turnout_layer(tokenizer
  SOURCES added_tokens.cpp bpe.cpp json_parser.cpp json_view.cpp normalizers.cpp pattern.cpp post_processor.cpp
          pre_tokenizers.cpp precompiled.cpp tokenizer.cpp unicode.cpp unigram.cpp vocabulary.cpp word_piece.cpp
  USES base
  LINKS PkgConfig::PCRE2 PkgConfig::UTF8PROC simdjson::simdjson)
