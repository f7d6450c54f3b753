# Usage: zsh -f complete.zsh FOLDER LINE
# Types the line and a tab at an interactive zsh, where nyxbox only prints its arguments.
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -uD; nyxbox() { print got\$? \$@ end\$? }"
zpty -w shell "$2"$'\t'
zpty -r shell output '*got[0-9]*end[0-9]*'
zpty -d shell
print -r -- "${output##*got}"
