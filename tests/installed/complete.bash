# Usage: bash complete.bash SCRIPT LINE
# Prints what bash would offer at the end of the line.
source "$1"
COMP_LINE=$2 COMP_POINT=${#2}
read -ra COMP_WORDS <<<"$2"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
[[ $(complete -p nyxbox) =~ -F\ ([^ ]+) ]]
"${BASH_REMATCH[1]}" nyxbox "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\n' "${COMPREPLY[@]}"
