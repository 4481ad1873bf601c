name: batch
description: Resizes images, three at a time. One that cannot be read does not stop the others.
input_schema:
  type: object
  required: [images]
  properties:
    images: {type: array, items: {type: string}}
do:
  - for: image
    in: input.images
    concurrency: 3
    do:
      - task: resize
        input: ${image}
        into: thumbnail
        timeout: 1m
        retry: {attempts: 3, delay: 5s}
        catch:
          - error: unreadable
            do: {log: "Skipped ${image}"}
    collect: thumbnail
    into: results
output:
  thumbnails: ${results.filter(result, result != null)}
  skipped: ${size(results.filter(result, result == null))}
