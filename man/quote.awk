# SPDX-License-Identifier: MIT
# Copy a page for scdoc, and replace each line "@quote NAME..." by the headers' definitions of
# those structures, enums or macros. The comment above the first becomes a paragraph.
#
#   awk -f quote.awk HEADER... PAGE

# A display has 69 columns, so a field's comment moves to the line above if it has to.
function narrow(line,	code, note) {
	sub(/^\t/, "    ", line)
	if (!match(line, /\t+/))
		return line
	code = substr(line, 1, RSTART - 1)
	note = substr(line, RSTART + RLENGTH)
	gsub(/@/, "", note)
	line = sprintf(code ~ /^#/ ? "%-32s %s" : "%-24s %s", code, note)
	return length(line) > 69 ? "    " note "\n" code : line
}

FILENAME ~ /\.h$/ {
	if (/^(\/\*| \*)/) {
		gsub(/^\/\* *|^ \* +| *\*\/$/, "")
		gsub(/\*/, "\\*")
		gsub(/@[a-z_]+/, "_&_")
		gsub(/@/, "")
		comment = comment $0 ($0 == "" ? "" : "\n")
		next
	}
	if (/^(#define|(struct|enum) [a-z_]+ [{])/) {
		name = $2
		# What is said of an ioctl does not hold for the library's call.
		about[name] = comment ~ /MORSEL_IOC/ ? "" : comment
	}
	if (name)
		definition[name] = definition[name] narrow($0) "\n"
	if (/^(#define|[}];)/)
		name = ""
	comment = ""
	next
}

$1 == "@quote" {
	print about[$2] (about[$2] ? "\n" : "") "```"
	for (i = 2; i <= NF; i++) {
		if (!($i in definition)) {
			print FILENAME ":" FNR ": no header defines " $i >"/dev/stderr"
			exit 1
		}
		printf "%s", definition[$i]
	}
	$0 = "```"
}

{ print }
