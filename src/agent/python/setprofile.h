/* The profile function of a thread, which the program may want for itself. */
#pragma once

/* Makes this interpreter's sys.setprofile work as it does without the agent. */
void setprofile_wrap(void);
