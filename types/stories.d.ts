// An alarm's story.

declare namespace Api {
  type StoryRole = "owner" | "taker" | "subject";

  interface StoryStep {
    time: string;
    action: string;
    role: StoryRole | null;
    track: number | null;
    text: string;
  }

  interface StoryPath {
    role: StoryRole;
    track: number;
    points: { time: string; box: number[] }[];
  }

  interface Story {
    width: number;
    height: number;
    box: number[] | null;
    steps: StoryStep[];
    paths: StoryPath[];
  }
}
