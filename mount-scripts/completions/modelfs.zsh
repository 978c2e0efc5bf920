#compdef modelfs

_modelfs_options() {
    _values -s , option \
        'layout[how tensors are named]:layout:(names stored layers graph)' \
        'weights_only[hide optimizer state, metrics and counters]' "$@"
}

_modelfs_folder_options() {
    _modelfs_options 'all[take every model in a folder]' "$@"
}

_modelfs_edit_options() {
    _modelfs_options 'output[edit a copy]:new model:_files' \
        'inplace[patch the file, and do not copy it]' "$@"
}

_modelfs_check_options() {
    _modelfs_edit_options 'all[take every model in a folder]' "$@"
}

_modelfs_mount_options() {
    _modelfs_check_options \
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
    local folder='*-o[options]:option:_modelfs_folder_options'
    local edit='*-o[options]:option:_modelfs_edit_options'
    local rename='*--rename[change the paths]:s/REGEX/NEW/:' json='--json[print JSON]'
    local -a shaping=(
        '--dtype[cast the floats]:type:(bfloat16 float16 float32 float64)'
        '*--transpose[permute axes]:GLOB=AXES:'
        $rename
    )
    local -a preview=({-n,--dry-run}'[show what would change]')
    local command=mount
    local -a commands=(
        'mount:mount a model'
        'umount:commit, wait and unmount'
        'info:say what a model is'
        'ls:list tensors'
        'cat:print a tensor'
        'diff:compare two models'
        'check:look for damage and harmful names'
        'mv:rename a tensor or a layer'
        'rename:rename by pattern'
        'rm:remove tensors'
        'cp:copy tensors into a model'
        'convert:write the tensors as a new model'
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
    info) _arguments $help $folder $json $model ;;
    ls)
        _arguments $help $folder {-l,--long}'[show dtype, shape and size]' \
            '--stats[show statistics]' $json $model '::path:_modelfs_paths'
        ;;
    cat)
        _arguments $help $view $model ':path:_modelfs_paths' + '(view)' \
            '--npy[as a NumPy file]' '--text[one value a line]' '--stats[statistics]' \
            '--png[as a heat map]'
        ;;
    diff)
        _arguments $help $folder $rename $json '--summary=-[rank the folders by change]::depth' \
            '--no-config[compare the tensors alone]' '--atol[absolute tolerance]:number' \
            '--rtol[relative tolerance]:number' $model $model '*:path:_modelfs_paths'
        ;;
    check)
        _arguments $help '*-o[options]:option:_modelfs_check_options' \
            '--fix[repair what can be repaired]' \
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
    cp)
        _arguments $help $edit $preview $shaping '--missing[skip the tensors that are there]' \
            '--replace[let dtype and shape change]' $model ':path:_modelfs_paths' $model \
            '::new path:_modelfs_paths'
        ;;
    convert)
        _arguments $help $view $preview $shaping '--from[take only this folder]:path' \
            '--to[the new format]:format:(safetensors pytorch npz hdf5)' \
            '--max-shard-size[split the weights]:size' $model ':new model:_files'
        ;;
    esac
}

_modelfs "$@"
