// Makes, measures and empties trees of folders.
#include "cli/folders.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_OPEN_FOLDERS = 16 };

bool make_folders(Arena *arena, const char *path)
{
    char *prefix = arena_format(arena, "%s/", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, 0700);
        *slash = '/';
    }
    return access(prefix, W_OK | X_OK) == 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    if (walk->level)
        remove(path);
    return 0;
}

void empty_folder(const char *folder)
{
    nftw(folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void remove_folder(const char *folder)
{
    empty_folder(folder);
    rmdir(folder);
}

static off_t bytes_seen; // nftw passes no argument on

static int add_size(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)path;
    (void)walk;
    bytes_seen += type == FTW_F ? status->st_size : 0;
    return 0;
}

off_t folder_size(const char *folder)
{
    bytes_seen = 0;
    nftw(folder, add_size, MOST_OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT);
    return bytes_seen;
}
