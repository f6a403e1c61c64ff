// Starts a login's shell as Win32-OpenSSH does: `"cmd.exe" /c "COMMAND"`, with nothing escaped, in a job.
// Wine cannot be given that line directly, since it puts a backslash before each quote in an argument.
// There is no C library here, because zig takes minutes to compile one for Windows.
#include <windows.h>

enum { LONGEST_LINE = 32767, FAILED = 255 };

static wchar_t command[LONGEST_LINE], line[2 * LONGEST_LINE];
static STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
static JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {
    .BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK};

void start(void) {
    lstrcpyW(line, L"\"c:\\windows\\system32\\cmd.exe\"");
    if (GetEnvironmentVariableW(L"SSH_ORIGINAL_COMMAND", command, LONGEST_LINE)) {
        lstrcatW(line, L" /c \"");
        lstrcatW(line, command);
        lstrcatW(line, L"\"");
    }
    startup.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
    startup.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
    startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    HANDLE job = CreateJobObjectW(NULL, NULL);
    PROCESS_INFORMATION shell;
    if (!SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits) ||
        !CreateProcessW(NULL, line, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &startup, &shell))
        ExitProcess(FAILED);
    if (!AssignProcessToJobObject(job, shell.hProcess)) TerminateProcess(shell.hProcess, FAILED);
    ResumeThread(shell.hThread);
    WaitForSingleObject(shell.hProcess, INFINITE);
    DWORD status = FAILED;
    GetExitCodeProcess(shell.hProcess, &status);
    ExitProcess(status);
}
