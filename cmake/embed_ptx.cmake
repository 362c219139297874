# Turns the PTX in INPUT into the C string NAME in OUTPUT that can go into any module: it has no header,
# and its functions are private.
file(READ ${INPUT} text)
string(REGEX REPLACE "^.*\\.address_size 64" "" text "${text}")
string(REGEX REPLACE "//[^\n]*" "" text "${text}")
string(REGEX REPLACE "\\.visible \\.func" ".func" text "${text}")
string(REGEX REPLACE "[ \t]*\n[ \t\n]*" "\n" text "${text}")
string(REPLACE "\"" "\\\"" text "${text}")
string(REPLACE "\n" "\\n\"\n\"" text "${text}")
file(WRITE ${OUTPUT} "const char ${NAME}[] = \"${text}\";\n")
