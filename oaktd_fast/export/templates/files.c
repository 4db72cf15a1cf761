static bool write_file(void *file, uint32_t offset, const void *bytes, size_t size) {
    (void)offset;
    return fwrite(bytes, 1, size, (FILE *)file) == size;
}

static bool read_file(void *file, uint32_t offset, void *bytes, size_t size) {
    return fseek((FILE *)file, (long)offset, SEEK_SET) == 0 && fread(bytes, 1, size, (FILE *)file) == size;
}

/* Put one file in place of another. On Windows, `rename` refuses to. */
static bool replace(const char *from, const char *to) {
#ifdef _WIN32
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0;
#else
    return rename(from, to) == 0;
#endif
}

/* Beside the old dump and then over it, so that a crash leaves one whole. To outlast a power cut, fsync too. */
static bool save(const char *path) {
    char partial[FILENAME_MAX];
    if (snprintf(partial, sizeof partial, "%s.partial", path) >= (int)sizeof partial) return false;
    FILE *file = fopen(partial, "wb");
    if (!file) return false;
    const int status = oaktd_dump_to(&@learner@, write_file, file);
    return fclose(file) == 0 && status == OAKTD_OK && replace(partial, path);
}

/* Go on from the dump at `path`, if there is one. */
static bool resume(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return true;
    const int status = oaktd_restore_from(&@learner@, read_file, file);
    fclose(file);
    if (status != OAKTD_OK) fprintf(stderr, "%s was refused with status %d\n", path, status);
    return status == OAKTD_OK;
}
