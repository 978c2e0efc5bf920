# Bash completion for modelfs(1). It does not need the bash-completion package.
# shellcheck shell=bash

# _modelfs_offer WORD CHOICE...: adds the choices that start with WORD.
_modelfs_offer() {
    local word=$1 choice
    shift
    for choice; do
        [[ $choice == "$word"* ]] && COMPREPLY+=("$choice")
    done
}

_modelfs_flags() {
    case $1 in
    mount) echo -f --foreground -o ;;
    umount) echo --discard ;;
    ls) echo -l --long --stats --json -o ;;
    cat) echo --npy --text --stats -o ;;
    diff) echo --atol --rtol --json -o ;;
    check) echo --for --fix -o ;;
    mv) echo -o ;;
    rename) echo -n --dry-run --duplicates -o ;;
    rm) echo -n --dry-run --optimizer -o ;;
    *) echo -f --foreground -o --version ;;
    esac
}

# Completes the last of a comma-separated list.
_modelfs_options() {
    local command=$1 word=$2 options=(layout=names layout=stored layout=layers weights_only)
    case $command in
    mv | rename | rm | check) options+=(output=) ;;
    ls | cat | diff) ;;
    *) options+=(ro rw edit quiet output= allow_other auto_unmount) ;;
    esac
    _modelfs_offer "$word" "${options[@]/#/${word%"${word##*,}"}}"
    [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
}

# Completes a path inside MODEL, a folder at a time.
_modelfs_paths() {
    local model=${1/#\~\//$HOME/} word=${2//\\/} path rest
    local folder=${word%"${word##*/}"}
    local -A seen=()
    while IFS= read -r path; do
        [[ $path == "$word"* ]] || continue
        rest=${path#"$folder"}
        [[ $rest == */* ]] && path=$folder${rest%%/*}/
        seen[$path]=1
    done < <(modelfs ls -- "$model" 2>/dev/null)
    COMPREPLY=("${!seen[@]}")
    compopt -o filenames +o default 2>/dev/null
    [[ ${COMPREPLY[0]-} == */ ]] && compopt -o nospace 2>/dev/null
}

_modelfs() {
    local commands=(mount umount ls cat diff check mv rename rm)
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} operands=() i
    COMPREPLY=()

    # Bash makes = a word of its own.
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        -o | --for | --atol | --rtol | =) ((i++)) ;;
        -*) ;;
        *) operands+=("${COMP_WORDS[i]}") ;;
        esac
    done

    if [[ $previous$word == *layout= ]]; then
        COMPREPLY=(names stored layers)
    elif [[ $previous == = ]]; then
        [[ ${COMP_WORDS[COMP_CWORD - 2]} == *layout ]] && _modelfs_offer "$word" names stored layers
    elif [[ $previous == --for ]]; then
        _modelfs_offer "$word" keras3
    elif [[ $previous == -o ]]; then
        _modelfs_options "$command" "$word"
    elif [[ $word == -* ]]; then
        # shellcheck disable=SC2046
        _modelfs_offer "$word" --help $(_modelfs_flags "$command")
    elif ((COMP_CWORD == 1)); then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -- "$word")
        _modelfs_offer "$word" "${commands[@]}"
    elif [[ $command == @(ls|cat|mv|rm) ]] && ((${#operands[@]})); then
        _modelfs_paths "${operands[0]//\\/}" "$word"
    fi
    return 0
}

complete -o default -F _modelfs modelfs
