#include "ui/top_screen.h"

#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"

#define NCURSES_NOMACROS
#include <curses.h>

#define KEYS "q quit  1-4 sort  m mode  f frames  l lines  t threads  r reset"
#define KEYS_TAKEN "the command is reading from the terminal, so it gets the keys"

enum {
    TYPE_AHEAD_NS = 2000 * NS_PER_MS, /* for a command that is still starting to read its line */
    YIELD_NS = 500 * NS_PER_MS,       /* for the reader to come back for the rest of its line */
};

struct top_screen {
    SCREEN *terminal;
    FILE *keyboard, *display;
    size_t first_row, page_rows;
    bool has_colours;
    uint64_t yields_until_ns; /* another process was lately reading the keyboard */
};

static void choose_colours(struct top_screen *screen)
{
    static const short colours[CATEGORY_COUNT] = {
        [CATEGORY_PYTHON] = COLOR_CYAN,  [CATEGORY_INTERPRETER] = COLOR_YELLOW,
        [CATEGORY_NATIVE] = COLOR_RED,   [CATEGORY_JIT] = COLOR_MAGENTA,
        [CATEGORY_KERNEL] = COLOR_GREEN, [CATEGORY_GAP] = -1,
        [CATEGORY_THREAD] = -1,
    };
    const char *no_colour = getenv("NO_COLOR");
    screen->has_colours = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                          use_default_colors() == OK;
    for (short category = 0; screen->has_colours && category < CATEGORY_COUNT; category++)
        init_pair((short)(category + 1), colours[category], -1);
}

/*
 * Suspended, pyweft would leave the terminal as it is, and a ptrace target waiting. Enter must
 * still end a line for a command that reads one.
 */
static void adjust_modes(int fd)
{
    struct termios modes;
    if (tcgetattr(fd, &modes) < 0)
        return;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    modes.c_iflag |= ICRNL;
    tcsetattr(fd, TCSANOW, &modes);
    def_prog_mode();
}

void top_screen_prepare(int fd)
{
    if (isatty(fd))
        setlocale(LC_CTYPE, "");
}

struct top_screen *top_screen_create(int fd)
{
    const char *kind = getenv("TERM");
    if (tcgetpgrp(fd) != getpgrp() || !kind || strcmp(kind, "dumb") == 0)
        return NULL;
    /* A launched command may take a key between the poll and the read. */
    auto_fclose FILE *keyboard = fdopen(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC), "r");
    auto_fclose FILE *display = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    SCREEN *terminal = keyboard && display ? newterm(NULL, display, keyboard) : NULL;
    if (!terminal)
        return NULL;
    struct top_screen *screen = xcalloc(1, sizeof *screen);
    screen->terminal = terminal;
    screen->keyboard = keyboard;
    screen->display = display;
    keyboard = display = NULL;
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    choose_colours(screen);
    adjust_modes(fd);
    if (poll(&(struct pollfd){.fd = fileno(screen->keyboard), .events = POLLIN}, 1, 0) > 0)
        screen->yields_until_ns = clock_now() + TYPE_AHEAD_NS;
    return screen;
}

void top_screen_destroy(struct top_screen *screen)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen->terminal);
    fclose(screen->keyboard);
    fclose(screen->display);
    free(screen);
}

/* Draws as much as fits in `*room` columns, and takes those away. */
static void draw_text(struct str text, int attributes, size_t *room)
{
    text = text_head(text, *room);
    *room -= text_width(text);
    wattrset(stdscr, attributes);
    if (text.size)
        waddnstr(stdscr, text.data, (int)text.size);
}

static void draw_line(const struct top_screen *screen, int y, struct top_line *line, int attributes)
{
    size_t room = (size_t)COLS;
    wmove(stdscr, y, 0);
    draw_text(buffer_str(&line->figures), attributes, &room);
    draw_text(buffer_str(&line->name),
              screen->has_colours ? (int)COLOR_PAIR((int)line->category + 1) : attributes, &room);
    draw_text(str_from(line->place.size ? "  " : ""), attributes, &room);
    draw_text(buffer_str(&line->place), A_DIM, &room);
    while (attributes == A_REVERSE && room)
        draw_text(str_from(" "), attributes, &room);
}

void top_screen_draw(struct top_screen *screen, struct top_page *page)
{
    size_t height = (size_t)MAX(LINES - 1, 1), headings = MIN(page->heading_count, height);
    size_t rows = page->lines.size - page->heading_count;
    screen->page_rows = height - headings;
    screen->first_row = MIN(screen->first_row, rows - MIN(rows, screen->page_rows));
    werase(stdscr);
    for (size_t y = 0; y < height; y++) {
        size_t index = y < headings ? y : y + screen->first_row;
        int attributes = y == 0 ? A_BOLD : y + 1 == page->heading_count ? A_REVERSE : A_NORMAL;
        if (index < page->lines.size)
            draw_line(screen, (int)y, &page->lines.data[index], attributes);
    }
    if (wmove(stdscr, (int)height, 0) == OK)
        draw_text(str_from(screen->yields_until_ns ? KEYS_TAKEN : KEYS), A_DIM,
                  &(size_t){(size_t)COLS});
    /* A launched command may have written to the terminal meanwhile. */
    wredrawln(stdscr, 0, LINES);
    wrefresh(stdscr);
}

static enum top_request scroll_by_key(struct top_screen *screen, int key)
{
    size_t distance = key == KEY_UP || key == KEY_DOWN ? 1 : screen->page_rows;
    if (key == KEY_UP || key == KEY_PPAGE)
        screen->first_row -= MIN(screen->first_row, distance);
    else if (key == KEY_DOWN || key == KEY_NPAGE)
        screen->first_row += distance;
    else if (key != KEY_RESIZE)
        return TOP_NOTHING;
    return TOP_DRAW;
}

static void choose_next_mode(struct top_choices *choices)
{
    struct view_options *view = &choices->view;
    enum memory_mode memory = memory_mode_named(view->measure);
    if (memory || (view->mode == MODE_COUNT - 1 && choices->has_memory))
        memory = (memory + 1) % MEMORY_MODE_COUNT;
    view->mode = view->measure ? MODE_CPU : (view->mode + 1) % MODE_COUNT;
    view->measure = memory ? memory_mode_name(memory) : NULL;
}

static bool choose_by_key(struct top_choices *choices, int key)
{
    struct view_options *view = &choices->view;
    if (key >= '1' && key <= '4')
        choices->sort = (enum top_sort)(key - '1');
    else if (key == 'm')
        choose_next_mode(choices);
    else if (key == 'f')
        view->frames = frame_level_names[view->frames + 1] ? view->frames + 1 : 0;
    else if (key == 'l')
        choices->by_line = !choices->by_line;
    else if (key == 't')
        view->threads = !view->threads;
    else
        return false;
    return true;
}

enum top_request top_screen_wait(struct top_screen *screen, struct top_choices *choices,
                                 int timeout_ms)
{
    /* A terminal serves one reader at a time, and turns away even an empty read meanwhile. */
    bool was_yielding = screen->yields_until_ns;
    if (read(fileno(screen->keyboard), &(char){0}, 0) < 0 && errno == EAGAIN)
        screen->yields_until_ns = clock_now() + YIELD_NS;
    else if (clock_now() > screen->yields_until_ns)
        screen->yields_until_ns = 0;
    if (was_yielding != (screen->yields_until_ns != 0))
        return TOP_DRAW;
    if (was_yielding) {
        poll(NULL, 0, timeout_ms);
        return TOP_NOTHING;
    }
    int key = wgetch(stdscr);
    struct pollfd keyboard = {.fd = fileno(screen->keyboard), .events = POLLIN};
    if (key == ERR && poll(&keyboard, 1, timeout_ms) > 0 && (keyboard.revents & ~POLLIN))
        return TOP_QUIT; /* the terminal has gone */
    if (key == 'q' || key == 'Q')
        return TOP_QUIT;
    if (key == 'r')
        return TOP_RESET;
    if (!choose_by_key(choices, key))
        return scroll_by_key(screen, key);
    screen->first_row = 0;
    return TOP_REFILL;
}
