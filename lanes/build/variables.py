"""Sorts the user's variables into those that a build gets, and so is keyed by, and those that it does not."""

import re

# These differ from one shell or job to the next, and no compiler is meant to read them.
_WITHHELD = re.compile(
    # Shells, terminals, editors and login sessions
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|HOSTNAME|PS[1-4]|PROMPT_COMMAND|LS_?COLORS|LESS(OPEN|CLOSE)?|PAGER"
    r"|EDITOR|VISUAL|MAIL|MOTD_SHOWN|(WAYLAND_)?DISPLAY|XAUTHORITY|WINDOW(ID)?|STY|COLORTERM|COLORFGBG"
    r"|TERM(CAP|INFO|INFO_DIRS|_PROGRAM|_PROGRAM_VERSION|_SESSION_ID|_FEATURES)?|LC_TERMINAL(_VERSION)?"
    r"|TMUX(_PANE)?|VTE_VERSION|WT_(SESSION|PROFILE_ID)|WSL_INTEROP|SHELL_SESSION_ID|GPG_(TTY|AGENT_INFO)"
    r"|(ITERM|KITTY|ALACRITTY|WEZTERM|GHOSTTY|KONSOLE|GNOME_TERMINAL|ZELLIJ|VSCODE|STARSHIP)_.*"
    r"|SSH_(CLIENT|CONNECTION|TTY|AUTH_SOCK|AGENT_PID)|SUDO_(COMMAND|USER|UID|GID)|DBUS_SESSION_BUS_ADDRESS"
    r"|XDG_(SESSION_.*|SEAT.*|VTNR|CURRENT_DESKTOP|ACTIVATION_TOKEN)|INVOCATION_ID|JOURNAL_STREAM"
    r"|SYSTEMD_EXEC_PID|XPC_(SERVICE_NAME|FLAGS)|SECURITYSESSIONID|LaunchInstanceID|COMMAND_MODE"
    r"|__CFBundleIdentifier|__CF_USER_TEXT_ENCODING"
    # Package managers, as they start a script
    r"|npm_.*|INIT_CWD|PNPM_SCRIPT_SRC_DIR|BERRY_BIN_FOLDER|PROJECT_CWD|UV|UV_RUN_RECURSION_DEPTH"
    r"|(POETRY|PIPENV)_ACTIVE|CONDA_(SHLVL|PROMPT_MODIFIER)|VIRTUAL_ENV_PROMPT"
    # CI services and schedulers
    r"|CI|(GITHUB|RUNNER|ACTIONS|CI|GITLAB|BUILDKITE|CIRCLE|JENKINS|HUDSON|TRAVIS|SLURM|KUBERNETES)_.*"
    r"|BUILDKITE|CIRCLECI|TRAVIS|Image(OS|Version)"
    # Crosslane, and what may be running it
    r"|(LANES|DASK)_.*|__DASK_PARENT_PID|PYTEST_(CURRENT_TEST|VERSION|XDIST_.*)"
)
# These count on one machine, but each user, machine and job of a CI matrix has its own.
_ACCOUNT = re.compile(r"PATH|HOME|USER|LOGNAME|SHELL|VIRTUAL_ENV|TMPDIR|(XDG|DOCKER|SSH)_.*|LANE|SHARD")


def is_withheld(name: str) -> bool:
    return bool(_WITHHELD.fullmatch(name))


def describes_the_account(name: str) -> bool:
    return bool(_ACCOUNT.fullmatch(name))
