# SPDX-License-Identifier: MIT
"""All that a command prints arrives, and its status too."""

import os
import subprocess
import time
from pathlib import Path

VM = [Path(__file__).resolve().parents[2] / "tools/vm", "--timeout", "180"]

# Prints until all buffers on the way are full, says how much that was, and dies.
FLOOD = """
use Fcntl;
sysopen(my $line, "/dev/ttyS1", O_WRONLY | O_NONBLOCK) or die;
for (my $refused = 0; $refused < 100; $refused++) {
    while (my $bytes = syswrite $line, "x" x 999 . "\\n") { $sent += $bytes; $refused = 0 }
    select undef, undef, undef, 0.01;
}
symlink $sent, "/run/host/out/sent";
kill "KILL", $$;
"""


def test_a_slow_reader_gets_the_last_line(tmp_path):
    command = [*VM, "perl", "-e", FLOOD]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as vm:
        while not (found := [*tmp_path.glob("*/share/out/sen[t]")]):
            assert vm.poll() is None
            time.sleep(0.1)
        sent = int(os.readlink(found[0]))
        # Time enough for a guest that does not wait to power off.
        time.sleep(5)
        assert len(vm.stdout.read()) == sent
    assert vm.returncode == 128 + 9


def test_the_guest_speaks_after_the_command():
    job = "cat /proc/cmdline; trap '' HUP; exec 3>/mnt/morsel/a; sleep 1000 &"
    command = [*VM, "--append", "a=1 b=2", "sh", "-c", job]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    lines = result.stdout.splitlines()
    assert lines[0].endswith(" a=1 b=2")
    assert lines[-1] == "morselfs is still in use after the command has ended"
    assert result.returncode == 1
