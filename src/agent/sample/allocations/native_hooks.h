/* Hooks on the malloc family, whoever provides it, and on anonymous mappings. */
#pragma once

/* It takes the loader's lock. redirect_undo removes them. */
void native_hooks_install(void);
