/* Points a link elsewhere for a fixed amount of work, as a switch of stacks does for a moment. */

void relink(void *volatile *link, void *to, long turns);

void relink(void *volatile *link, void *to, long turns)
{
    void *before = *link;
    *link = to;
    for (volatile long turn = 0; turn < turns; turn++)
        continue;
    *link = before;
}
