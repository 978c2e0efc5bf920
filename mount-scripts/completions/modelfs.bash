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
    info) echo --json -o ;;
    ls) echo -l --long --stats --json -o ;;
    cat) echo --npy --text --stats --png -o ;;
    diff) echo --summary --no-config --rename --atol --rtol --json -o ;;
    check) echo --for --fix -o ;;
    mv) echo -o ;;
    rename) echo -n --dry-run --duplicates -o ;;
    rm) echo -n --dry-run --optimizer -o ;;
    cp) echo -n --dry-run --missing --replace --dtype --rename --transpose -o ;;
    convert) echo -n --dry-run --from --to --max-shard-size --dtype --rename --transpose -o ;;
    *) echo -f --foreground -o --version ;;
    esac
}

_modelfs_layouts=(names stored layers graph)

# Completes the last of a comma-separated list.
_modelfs_options() {
    local command=$1 word=$2 options=("${_modelfs_layouts[@]/#/layout=}" weights_only)
    case $command in
    mv | rename | rm | cp) options+=(output= inplace) ;;
    check) options+=(output= inplace all) ;;
    info | ls | diff) options+=(all) ;;
    cat | convert) ;;
    *) options+=(ro rw edit quiet output= inplace all allow_other auto_unmount) ;;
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
    local commands=(mount umount info ls cat diff check mv rename rm cp convert)
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} operands=() i
    COMPREPLY=()

    # Bash makes = a word of its own.
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        -o | --for | --[ar]tol | --dtype | --rename | --transpose | =) ((i++)) ;;
        -*) ;;
        *) operands+=("${COMP_WORDS[i]}") ;;
        esac
    done

    if [[ $previous$word == *layout= ]]; then
        COMPREPLY=("${_modelfs_layouts[@]}")
    elif [[ $previous == = ]]; then
        [[ ${COMP_WORDS[COMP_CWORD - 2]} == *layout ]] &&
            _modelfs_offer "$word" "${_modelfs_layouts[@]}"
    elif [[ $previous == --to ]]; then
        _modelfs_offer "$word" safetensors pytorch npz hdf5
    elif [[ $previous == --dtype ]]; then
        _modelfs_offer "$word" bfloat16 float16 float32 float64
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
    elif [[ $command:${#operands[@]} == @(cp:[13]|diff:[2-9]) ]]; then
        _modelfs_paths "${operands[0]//\\/}" "$word"
    fi
    return 0
}

complete -o default -F _modelfs modelfs
