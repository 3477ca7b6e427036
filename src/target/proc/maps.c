#include "target/proc/maps.h"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "target/proc/procfs.h"

/* Reads a number and steps over the character that ends it. */
static uint64_t number(char **text, int base)
{
    uint64_t value = strtoull(*text, text, base);
    if (**text)
        ++*text;
    return value;
}

void maps_parse(struct maps *maps)
{
    maps->lines.size = 0;
    buffer_str(&maps->text);
    char *rest = (char *)maps->text.data;
    for (char *text; (text = strsep(&rest, "\n"));) {
        /* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
        struct map_line line = {.start = number(&text, 16)};
        line.end = number(&text, 16);
        if (line.start >= line.end || strnlen(text, 5) < 5)
            continue;
        line.is_readable = text[0] == 'r';
        line.is_writable = text[1] == 'w';
        line.is_shared = text[3] == 's';
        line.executable = text[2] == 'x';
        text += 5;
        line.offset = number(&text, 16);
        unsigned major = (unsigned)number(&text, 16);
        line.device = makedev(major, (unsigned)number(&text, 16));
        line.inode = number(&text, 10);
        line.path = text + strspn(text, " ");
        vector_push(&maps->lines, line);
    }
}

bool maps_read(pid_t id, struct maps *maps)
{
    maps->text.size = 0;
    if (!procfs_read(id, "maps", &maps->text))
        maps->text.size = 0;
    maps_parse(maps);
    return maps->lines.size > 0;
}

bool maps_query(int fd, uint64_t address, struct map_line *line)
{
    struct { /* struct procmap_query, which older headers lack */
        uint64_t size, flags, address, start, end, permissions, page_size, offset, inode, unused[4];
    } query = {.size = sizeof query, .address = address};
    if (ioctl(fd, _IOWR('f', 17, query), &query) < 0)
        return false;
    *line = (struct map_line){query.start, query.end, query.offset, .inode = query.inode};
    return true;
}

void maps_deinit(struct maps *maps)
{
    buffer_deinit(&maps->text);
    vector_deinit(&maps->lines);
}
