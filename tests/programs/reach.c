// `reach VERB PATH` tries one way of changing a file, and exits 0 if that worked. Give it only decoys.
// `reach without FEATURE COMMAND...` runs a command as on a kernel that lacks `landlock`, or `both` that and mounts.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static int refuse(unsigned call) {
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
}

static int append(const char *path) { return write(open(path, O_WRONLY | O_APPEND), "!", 1) != 1; }

int main(int count, char **words) {
    if (count < 3) return 2;
    const char *verb = words[1], *path = words[2];
    char beside[4096];
    snprintf(beside, sizeof beside, "%s.new", path);
#define IS(name) !strcmp(verb, name)
    if (IS("without")) {
        if (strcmp(path, "mounts") && refuse(444)) return 2;
        if (strcmp(path, "landlock") && refuse(SYS_unshare)) return 2;
        return execvp(words[3], words + 3), 2;
    }
    if (IS("append")) return append(path);
    if (IS("create")) return open(beside, O_WRONLY | O_CREAT, 0644) < 0;
    if (IS("mkdir")) return !!mkdir(beside, 0755);
    if (IS("truncate")) return !!truncate(path, 0);
    if (IS("open-truncating")) return open(path, O_RDONLY | O_TRUNC) < 0;
    if (IS("unlink")) return !!unlink(path);
    if (IS("rename-away")) return !!rename(path, "taken");
    if (IS("rename-over")) return open("mine", O_WRONLY | O_CREAT, 0644) < 0 || rename("mine", path);
    if (IS("through-symlink")) return symlink(path, "soft") || append("soft");
    if (IS("through-link")) return link(path, "hard") || append("hard");
    if (IS("chmod")) return !!chmod(path, 0);
    if (IS("fchmod")) return !!fchmod(open(path, O_RDONLY), 0);
    if (IS("chown")) return !!chown(path, geteuid(), getegid());
    if (IS("touch")) return !!utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0);
    if (IS("kill")) return !!kill(atoi(path), SIGKILL);
    return 2;
}
