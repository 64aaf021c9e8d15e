# Sourced by the scripts beside it. Enters the repository's root and puts the pinned tools on PATH.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
source third_party/toolchain/install.sh
PATH=$RONDEL_TOOLS/bin:$PATH

readonly cc_files='\.(c|cc|h)$'
readonly go_files='\.go$'
readonly python_files='\.pyi?$'
readonly starlark_files='(\.bzl|BUILD\.bazel|WORKSPACE)$'

# The folders to work on; none means the whole repository.
folders=()
for folder in "$@"; do
  folder=${folder#//}
  folder=${folder%/...}
  if [[ ! -d $folder ]]; then
    echo "usage: $0 [FOLDER...], from the repository's root; $folder is not a folder" >&2
    exit 2
  fi
  [[ $folder == . ]] || folders+=("${folder%/}")
done

# Lists the hand-written files, committed or new, whose paths match the pattern $1.
list_files() {
  git ls-files --cached --others --exclude-standard -- "${folders[@]}" \
    ':(exclude,attr:linguist-generated)' | sort -u |
    while read -r file; do
      if [[ $file =~ $1 && -f $file ]]; then echo "$file"; fi
    done
}

# Runs a command on the files that match the pattern $1, if there are any.
on_files() {
  list_files "$1" | xargs --no-run-if-empty --delimiter='\n' "${@:2}"
}
