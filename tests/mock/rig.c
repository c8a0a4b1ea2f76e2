#include "rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

mock_board *board;

static char folder[] = "/tmp/nnport-test-XXXXXX";
static pid_t owner;

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    return (void)about, (void)kind, (void)place, remove(path);
}

static void remove_folder(void) {
    if (getpid() == owner) nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

char *temporary_path(const char *name) {
    const size_t size = sizeof folder + strlen(name) + 1;
    char *path = scratch(size);
    snprintf(path, size, "%s/%s", folder, name);
    return path;
}

static void make_board(void) {
    assert_non_null(mkdtemp(folder));
    owner = getpid();
    atexit(remove_folder);
    const char *path = temporary_path("board");
    const int fd = open(path, O_RDWR | O_CREAT, 0600);
    assert_int_equal(ftruncate(fd, sizeof *board), 0);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_true(board != MAP_FAILED);
    close(fd);
    setenv(MOCK_VARIABLE, path, 1);
}

void set_up_mock(void) {
    if (!board) make_board();
    script = (mock_script){
        .figures = {1e-3f, 1e-3f}, .hardware_ns = UINT64_MAX, .driver_ns = UINT64_MAX};
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_load_drivers(MOCK_PATH));
    nnport_set_fallback(true);
}

bool is_isolated(void) { return board->pid != getpid(); }

bool is_our_child(pid_t pid) {
    siginfo_t ignored;
    return pid > 0 && !waitid(P_PID, (id_t)pid, &ignored, WEXITED | WNOHANG | WNOWAIT);
}

void signal_helper(pid_t pid, int signal) {
    siginfo_t ignored;
    assert_true(is_our_child(pid) && !kill(pid, signal));
    waitid(P_PID, (id_t)pid, &ignored, (signal == SIGSTOP ? WSTOPPED : WEXITED) | WNOWAIT);
}

void copy_file(const char *from, const char *to) {
    const int source = open(from, O_RDONLY), target = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    assert_true(sendfile(target, source, NULL, INT32_MAX) > 0);
    close(source);
    close(target);
}

int load_mock(const char *name) {
    char file[64];
    snprintf(file, sizeof file, "%s.so", name);
    copy_file(MOCK_PATH, temporary_path(file));
    return nnport_load_drivers(temporary_path(file));
}

void await_held(unsigned count) {
    while (script.held != count) usleep(100);
}

Model *mock_model(float factor) {
    Model *model = new_model();
    const uint32_t a = add_operand(model, FLOATS(4)), b = add_operand(model, FLOATS(4));
    const uint32_t scaled = add_binary(model, ANEURALNETWORKS_MUL, b,
                                       add_constant(model, FLOATS(1), &factor, 4), FLOATS(0));
    const uint32_t sum = add_binary(model, ANEURALNETWORKS_ADD, a, scaled, FLOATS(4));
    return finish_model(model, LIST(a, b), LIST(sum));
}

nnport_report report_of(const Compilation *compilation) {
    nnport_report report = {sizeof report};
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_compilation_get_report(compilation, &report));
    return report;
}

const char *device_of(const Compilation *compilation, uint32_t operation) {
    const char *device = "", *why;
    EXPECT(ANEURALNETWORKS_NO_ERROR,
           nnport_compilation_get_placement(compilation, operation, &device, &why));
    nnport_set_last_error(why);
    return device;
}
