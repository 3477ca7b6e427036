/* Does for a library that is loaded into a running process what LD_PRELOAD does at the start. */
#pragma once

/*
 * From now on, the program calls this library's function in place of each that libc exports under
 * the same name. That holds for modules that are loaded later, too. It lasts for good, changes no
 * code, and uses libc.
 */
void imports_interpose(void);
