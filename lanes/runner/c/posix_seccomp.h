// What the two users of seccomp's user notification share: the filter's instructions, and the listener.
#pragma once
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum { NONE = -1, IS_64_BIT = (int)0x80000000u };
enum { WRITING = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC };

typedef struct sock_filter Instruction;
#define LOAD(offset) (Instruction) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset))
#define LOAD_ARGUMENT(position) /* Its low half. */                                                          \
    LOAD(offsetof(struct seccomp_data, args) + 8 * (size_t)(position) +                                      \
         (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0))
#define JUMP(test, value, yes, no) (Instruction) BPF_JUMP(BPF_JMP | test | BPF_K, (uint32_t)(value), yes, no)
#define RETURN(action) (Instruction) BPF_STMT(BPF_RET | BPF_K, action)

// A later kernel may fill in more than this one's headers know of.
typedef union {
    struct seccomp_notif notice;
    char space[256];
} Question;

static inline int install_filter(Instruction *code, const Instruction *end) {
    enum { KEEP_SPECULATION = 1 << 2, WAIT_KILLABLE = 1 << 5 };
    struct sock_fprog program = {(unsigned short)(end - code), code};
    long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | KEEP_SPECULATION;
    // From Linux 5.19, the program's own signals need not interrupt a call that waits for its answer.
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | WAIT_KILLABLE, &program);
    return (int)(listener >= 0 ? listener : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

// With no `error`, the call goes on.
static inline void answer_call(int listener, uint64_t id, int error) {
    struct seccomp_notif_resp answer = {
        .id = id, .error = -error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
