# SPDX-License-Identifier: MIT
"""For the directories that have no pytest.ini. The others name the plugin themselves."""

pytest_plugins = ["pinned_skips"]
