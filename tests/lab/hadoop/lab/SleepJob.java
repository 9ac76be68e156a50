package lab;

import java.io.File;
import java.io.IOException;

import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;

/** A MapReduce job whose one map task creates the file that its input names, and then sleeps. */
public class SleepJob extends Mapper<LongWritable, Text, Text, Text> {
  @Override
  protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
    new File(line.toString()).createNewFile();
    Thread.sleep(Long.MAX_VALUE);
  }

  public static void main(String[] arguments) throws Exception {
    Job job = Job.getInstance();
    job.setMapperClass(SleepJob.class);
    job.setNumReduceTasks(0);
    job.setOutputFormatClass(NullOutputFormat.class);
    FileInputFormat.addInputPath(job, new Path(arguments[0]));
    job.submit();
  }
}
