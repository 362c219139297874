// Textures and surfaces (PTX ISA 9.7.10 and 9.7.11).
#pragma once

#include "cpu/decode/decoder.h"

Chooser choose_texture;
