/* A library that runs nothing until the process exits, and then too briefly for a look at /proc. */
#include "burn.h"

__attribute__((destructor)) FRAME void clean_up(void)
{
    burn(0.002);
}
