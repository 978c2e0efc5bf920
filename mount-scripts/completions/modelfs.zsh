#compdef modelfs

_modelfs_options() {
    _values -s , option \
        'layout[how tensors are named]:layout:(names stored layers)' \
        'weights_only[hide optimizer state, metrics and counters]' "$@"
}

_modelfs_edit_options() {
    _modelfs_options 'output[edit a copy]:new model:_files'
}

_modelfs_mount_options() {
    _modelfs_options 'output[edit a copy]:new model:_files' \
        '(rw edit)ro[allow no changes]' \
        '(ro)rw[browse and rename]' \
        '(ro)edit[also overwrite, add and remove, in one commit]' \
        'quiet[do not explain refusals on the terminal]' \
        'allow_other[let other users in]' \
        'auto_unmount[unmount if the daemon dies]'
}

_modelfs_paths() {
    local -a paths=(${(f)"$(_call_program paths modelfs ls -- $line[1] 2>/dev/null)"})
    _multi_parts / paths
}

_modelfs() {
    local model=':model:_files' help='(- *)--help[show usage]'
    local view='*-o[options]:option:_modelfs_options'
    local edit='*-o[options]:option:_modelfs_edit_options'
    local -a preview=({-n,--dry-run}'[show what would change]')
    local command=mount
    local -a commands=(
        'mount:mount a model'
        'umount:commit, wait and unmount'
        'ls:list tensors'
        'cat:print a tensor'
        'diff:compare two models'
        'check:look for damage and harmful names'
        'mv:rename a tensor or a layer'
        'rename:rename by pattern'
        'rm:remove tensors'
    )

    if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
        _alternative 'commands:command:{_describe command commands}' 'files:model:_files'
        return
    elif [[ -n ${(M)commands:#${words[2]}:*} ]]; then
        command=$words[2]
        shift words
        ((CURRENT--))
    fi

    case $command in
    mount)
        _arguments $help '(- *)--version[show the version]' \
            {-f,--foreground}'[stay in the foreground]' \
            '*-o[options]:option:_modelfs_mount_options' $model ':mount point:_directories'
        ;;
    umount) _arguments $help '--discard[drop held edits]' ':mount point:_directories' ;;
    ls)
        _arguments $help $view {-l,--long}'[show dtype, shape and size]' \
            '--stats[show statistics]' '--json[print JSON]' $model '::path:_modelfs_paths'
        ;;
    cat)
        _arguments $help $view '(--text --stats)--npy[as a NumPy file]' \
            '(--npy --stats)--text[one value a line]' '(--npy --text)--stats[statistics]' \
            $model ':path:_modelfs_paths'
        ;;
    diff)
        _arguments $help $view '--atol[absolute tolerance]:number' \
            '--rtol[relative tolerance]:number' '--json[print JSON]' $model $model
        ;;
    check)
        _arguments $help $edit '--fix[repair what can be repaired]' \
            '--for[find what keeps a loader from loading it]:loader:(keras3)' "*$model"
        ;;
    mv) _arguments $help $edit $model ':old path:_modelfs_paths' ':new path:_modelfs_paths' ;;
    rename)
        _arguments $help $edit $preview '--duplicates[give each duplicate a free name]' \
            $model '*:s/REGEX/NEW/:'
        ;;
    rm)
        _arguments $help $edit $preview '--optimizer[remove all optimizer state]' \
            $model '*:path:_modelfs_paths'
        ;;
    esac
}

_modelfs "$@"
