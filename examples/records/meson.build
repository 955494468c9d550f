foreach name : ['summarize_records', 'write_images']
  executable(name, name + '.cpp', dependencies: records_dep)
endforeach
